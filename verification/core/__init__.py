"""What the checks share: specifications, domains, search, shrinking, best constants and reports."""
