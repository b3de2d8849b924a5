"""What every feature builds on: a bound scope, its writer, its models and its job queue."""
