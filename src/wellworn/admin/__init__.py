"""What acts on a whole store or a model: backup, restore, doctor, reindex and calibrate."""
