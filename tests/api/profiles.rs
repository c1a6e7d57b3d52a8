//! Summaries that were made inside Spark.
