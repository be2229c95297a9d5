"""One `datasets` builder per benchmark. Each types the rows that its reader in releases/ gives."""
