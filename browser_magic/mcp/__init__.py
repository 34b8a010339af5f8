"""The MCP server: the same operations, as tools for an agent. It needs the `mcp` extra."""
