// How the plugin in OpenCode 2's server sends a line to the plugin in its terminal.

export const NOTICES = { id: "memd", methods: {}, events: { notice: { schema: { type: "object" } } } };
