"""Looking after a store: unranked reads, stored settings, API keys and the job worker."""
