"""Readers and writers of files. Nothing here touches the store."""
