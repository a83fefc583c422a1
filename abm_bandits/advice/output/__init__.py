"""The advice as tables, a page and a rehearsal."""
