"""`clustertop mcp`: the catalog as read-only tools for AI assistants. Only `stdio` imports the SDK."""
