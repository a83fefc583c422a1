"""The folder of a study or sweep."""
