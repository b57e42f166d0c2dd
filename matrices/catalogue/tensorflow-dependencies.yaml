format: 1
releases: {}
