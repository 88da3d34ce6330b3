"""The MCP server: mux's tools for its own runs over HTTP, and for outside clients over stdio."""
