"""The Parquet tables: their schemas, aggregation and statistics."""
