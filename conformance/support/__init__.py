"""What the suites share: the installed programs, and a simulated cluster."""
