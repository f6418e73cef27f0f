"""One self-contained page for a logbook, a comparison or a campaign."""
