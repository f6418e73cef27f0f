"""The operator's page, and the web server that joins it to the service's API. docs/console.md is the manual."""
