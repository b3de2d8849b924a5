"""Carries what agents declared about themselves, which belongs to no record."""

import msgspec

from wellworn.agents import profiles as declared
from wellworn.api.agents import Profile
from wellworn.base.limits import checked_name
from wellworn.core.masking import Masker
from wellworn.directory import layout, sidecar, stamps
from wellworn.directory.workspace import Workspace
from wellworn.store import profiles, tables, tombstones
from wellworn.store.transaction import Transaction

PATH = f"{layout.SIDECAR}/agents.jsonl"


class Line(msgspec.Struct, frozen=True):
    agent: str
    profile: Profile


def encode(tx: Transaction) -> bytes:
    found = declared.declared(tx, profiles.names(tx))
    return sidecar.encode_lines(Line(name, found[name].profile) for name in sorted(found))


def take(space: Workspace, last_synced: str) -> None:
    """The store's own profiles stand if they have changed since the last sync."""
    lines = list(sidecar.decode_lines(space.read_sidecar(PATH), PATH, msgspec.json.Decoder(Line)))
    with space.scope.write() as w:
        is_unchanged = stamps.digest(encode(w.tx)) == last_synced
        held = {row[0]: row[1] for row in profiles.profiles(w.tx, profiles.names(w.tx))}
        for line in lines:
            name, body = checked_name(line.agent, "agent"), line.profile.to_json()
            body = Masker().row({"profile": body}, tables.scoped()["agent_profiles"])["profile"]
            is_due = name not in held or (is_unchanged and held[name] != body)
            if is_due and not tombstones.is_buried(w.tx, profiles.identity(name, body)):
                profiles.put_profile(w.tx, name, body)
                declared.replay(w, [name])
        for name, body in held.items():
            if tombstones.is_buried(w.tx, profiles.identity(name, body)) and is_unchanged:
                profiles.delete_agent(w.tx, name)
        declared.erase_again(w)
