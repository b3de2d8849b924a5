"""Small tools that know nothing of records: limits, times, filters, JSON values."""
