"""Reading users' files, releases and built datasets; writing built datasets."""
