"""What acts on a whole store or a model: backup, restore, remask, reindex and calibrate."""
