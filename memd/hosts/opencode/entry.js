// memd for OpenCode. `memd setup` writes this file and `memd uninstall` removes it.
//
// OpenCode 1 calls `server` and OpenCode 2 calls `setup`, so an upgrade needs no new installation.

import { MemdPlugin } from "./plugin.js";
import { setupPlugin } from "./version2/plugin.js";

export default { id: "memd", server: MemdPlugin, setup: setupPlugin };
