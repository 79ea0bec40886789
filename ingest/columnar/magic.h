/* The bytes that files of the binary formats start with. */
#pragma once

#define AVRO_MAGIC "Obj\1"
#define ORC_MAGIC "ORC"
#define PARQUET_MAGIC "PAR1"
