"""Hiding speakers' names from each other, and putting them back for the record."""

import re
from collections.abc import Mapping, Sequence

from quorum.settings import Agent

_LEADS_IN = r"(?:@|\b(?:as|i am|i['’]m|agree with|disagree with|unlike) (?:the |your )?)"
_FOLLOWS = r"(?:['’]s\b|:| (?:said|says|argue[sd]|claim(?:s|ed)|propose[sd]|thinks|wants|is (?:right|wrong))\b)"


def alias(speaker: str, speakers: Sequence[str]) -> str:
    return f"Speaker {speakers.index(speaker) + 1}"


def masked(text: str, speakers: Sequence[str], agents: Mapping[str, Agent], topic: str) -> str:
    """Replace each speaker's name and id in `text` with the speaker's alias."""
    for id in speakers:
        agent = agents.get(id)
        mask = alias(id, speakers)
        subjects = topic
        names = [id]
        if agent:
            subjects = " ".join([topic, agent.role, agent.stance, *agent.expertise])
            names = [agent.name, id]
        for name in filter(None, names):
            word = rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)"
            # An id such as `security` is also a subject, so it is hidden only where it stands for a speaker.
            if name.casefold() == id and len(id) > 3 and re.search(rf"(?i){word}", subjects):
                text = re.sub(rf"(?i)({_LEADS_IN}){word}|{word}(?={_FOLLOWS})", rf"\g<1>{mask}", text)
            else:
                text = re.sub(rf"(?i){word}", mask, text)
    return text


def unmasked(text: str, speakers: Sequence[str]) -> str:
    names = {alias(id, speakers): id for id in speakers}
    return re.sub(r"\bSpeaker \d+\b", lambda found: names.get(found[0], found[0]), text)
