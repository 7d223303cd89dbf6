"""Setting the working size in each client that has a setting for it, and giving the person's value back.

A client whose requests memd shapes needs none: the daemon folds its sessions earlier.
"""

from memd.hosts import HOSTS
from memd.hosts.installer import Change, Site, as_json, read_json, remove, write


def size_changes(site: Site, name: str, tokens: int, anew: bool) -> list[Change]:
    """`tokens` is 0 to give the setting back. Unless `anew`, a value that the person has changed stays."""
    if not (setting := next(host.size_setting for host in HOSTS if host.name == name)):
        return []
    record = site.places.data / f"{name}.size.json"  # The value that memd `set`, and the person's `own`.
    noted = read_json(record)
    if not (tokens or noted):
        return []
    current = setting.read()
    untouched = bool(noted) and current == noted.get("set")
    if not tokens:
        return (setting.write(noted.get("own")) if untouched else []) + remove(record)
    wanted = setting.value_for(tokens)
    if current == wanted or (noted.get("set") == wanted and not anew):
        return []
    own = noted.get("own") if untouched else current
    what = f"Note the setting's earlier value in {record}"
    return write(record, as_json({"set": wanted, "own": own}), what) + setting.write(wanted)
