"""Results as people read them: tables, comparisons and the HTML report."""
