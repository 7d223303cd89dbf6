// Where OpenCode keeps its sessions, in either version.

import { homedir } from "node:os";
import { join, resolve } from "node:path";

const DATA = join(process.env.XDG_DATA_HOME || join(homedir(), ".local/share"), "opencode");

export const DATABASE = resolve(DATA, process.env.OPENCODE_DB || "opencode.db");
