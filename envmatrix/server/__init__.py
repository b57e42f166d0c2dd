"""The registry's server: a database, routes and pages. It needs the `server` extra."""
