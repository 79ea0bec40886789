"""Spark maintains a table while a mount loads into it. No row is lost or doubled."""

import random

import pytest
from harness import landfs
from tables import last_version, shown


class Story:
    """Each step changes the table through Spark, and `rows` as the table should then be: an id's note."""

    def __init__(self, spark, zone, seed):
        self.spark, self.zone, self.rng = spark, zone, random.Random(seed)
        self.table, self.rows, self.files = zone.bronze / "default", {}, 0

    def sql(self, text):
        return self.spark.sql(text, self.table)

    def load(self):
        for _ in range(2):
            self.files += 1
            new = {10 * self.files + n: "loaded" for n in range(3)}
            self.zone.put(f"{self.files}.csv", "id,site,note\n" + "".join(f"{n},Zürich {n % 2},loaded\n" for n in new))
            self.zone.wait()
            self.rows |= new

    def some_id(self):
        return self.rng.choice(sorted(self.rows))

    def optimize(self):
        self.sql("OPTIMIZE $t")

    def vacuum(self):
        self.sql("VACUUM $t RETAIN 0 HOURS")

    def delete(self):
        self.sql(f"DELETE FROM $t WHERE id = {(n := self.some_id())}")
        del self.rows[n]

    def update(self):
        self.sql(f"UPDATE $t SET note = 'updated' WHERE id = {(n := self.some_id())}")
        self.rows[n] = "updated"

    def merge(self):
        n = self.some_id()
        self.sql(
            f"MERGE INTO $t t USING (SELECT explode(array({n}, -1)) AS id) s ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET note = 'merged' "
            "WHEN NOT MATCHED THEN INSERT (id, note) VALUES (s.id, 'merged')"
        )
        self.rows |= {n: "merged", -1: "merged"}

    def restore(self):
        """To before the last load, which landfs makes good once it is told that this was on purpose."""
        version = last_version(self.table)
        self.load()
        self.sql(f"RESTORE TABLE $t TO VERSION AS OF {version}")
        self.zone.put("empty.csv", "")
        assert "reset" in self.zone.wait(status=None).stderr
        self.zone.verb("reset", self.zone.dir)
        self.zone.wait()

    def alter(self):
        self.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.columnMapping.mode = 'name')")
        self.sql("ALTER TABLE $t ADD COLUMN (`added by Spark` INT AFTER id)")

    def drop_feature(self):
        if self.spark.major == 4:
            self.sql("ALTER TABLE $t DROP FEATURE deletionVectors")
        else:
            self.sql("ALTER TABLE $t DROP CONSTRAINT known")
            self.sql("ALTER TABLE $t DROP FEATURE checkConstraints")

    def compact(self):
        landfs("optimize", self.table)


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 8))])
def test_spark_maintains_a_live_table_in_any_order(zone, each_spark, seed):
    zone.mount(partitionBy="site", inferColumnTypes=True, maintenance=False)
    story = Story(each_spark, zone, seed * 10 + each_spark.major)
    story.load()
    story.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    story.sql("ALTER TABLE $t ADD CONSTRAINT known CHECK (note IN ('loaded', 'updated', 'merged'))")
    steps = ["optimize", "vacuum", "delete", "update", "merge", "restore", "alter", "drop_feature", "compact"]
    story.rng.shuffle(steps)
    for step in steps:
        getattr(story, step)()
        story.load()
        assert shown(story.table, "id", "note") == sorted(story.rows.items()), f"after {step} of {steps}"
    assert sorted((row["id"], row["note"]) for row in story.sql("SELECT id, note FROM $t")) == sorted(
        story.rows.items()
    )
