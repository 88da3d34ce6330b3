"""Where the MCP server listens. The server, the supervisor and the agents must agree on it."""

HOST, PATH = "127.0.0.1", "/mcp"
