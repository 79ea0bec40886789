"""One Spark session in a process of its own, so that tests can use two versions of Spark.

It reads pickled pieces of Python from standard input, and answers each with its variable `result` or its error.
"""

import json
import os
import pickle
import sys

from pyspark.sql import SparkSession

requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # the JVM prints to standard output
builder = SparkSession.builder
for name, value in json.loads(sys.argv[1]).items():
    builder = builder.config(name, value)
scope = {"spark": builder.getOrCreate()}
scope["spark"].sparkContext.setLogLevel("OFF")
while requests.peek(1):
    code, variables = pickle.load(requests)
    scope.update(variables, result=None)
    try:
        exec(code, scope)
        answer = (scope["result"], None)
    except Exception as error:
        answer = (None, str(error)[:4000])
    pickle.dump(answer, answers)
    answers.flush()
scope["spark"].stop()
