"""What a sound is, by the name that its maker gave it."""

import re

_DRUMS = {
    "snare": r"snare|snr|\bsn\b|^s\b",
    "clap": r"clap|clp",
    "kick": r"kick|kik|\bbd\b|bass drum|^k\b",
    "cymbal": r"ride|cym|crash",
    "hihat": r"(?<![tw])hat|\b(hh|oh)\b|^h (open|closed)",
    "tom": r"tom\b",
}
_PERCUSSION = {
    "shaker": r"shak|shaaka|maraca|\bcab\b",
    "tambourine": r"tamb|sleigh",
    "cowbell": r"\bcow|agogo",
    "wood": r"clav|wood ?block|\bwood\b|metronome|knock",
    "stick": r"^(electro |nasty |ringmod )?rim\b|rim click|stick\b|\bstk\b",
    "hand drum": r"conga|bongo|\bcga|djembe|tabla|timbale|cajon slap",
    "bell": r"bell|triangle|chime|glass|dong|gamelan",
    "snap": r"\bsnaph?\b",
    "scraper": r"guiro|\bcui\b|whistle",
}
_KINDS = {
    "hihat": {
        "": r"semi|half|swish|choke|opclo|\bhh 3\b",
        "open hihat": r"open|\b(op|o|oh|ohh|ho)\b|\bhh 2\b",
        "closed hihat": r"clos|pedal|foot|\b(cl|c|ch|chh|pd|hh)\b",
    },
    "cymbal": {
        "": r"crash ride|i ride|choke",
        "ride": r"ride|bell|\b(rd|rc|bl)\b",
        "crash": r"crash|splash|china|\b(cra|cb|cc)\b",
    },
    "tom": {
        "low tom": r"floor|\b(low?|l|lt|ft)\b|\btm 2\b",
        "mid tom": r"\b(mid|mt)\b",
        "high tom": r"\b(high|hi|h|ht)\b",
    },
}


def _first_match(patterns: dict[str, str], name: str) -> str:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
    return next((key for key, pattern in patterns.items() if re.search(pattern, words)), "")


def drum_of(name: str) -> str:
    """The label; empty if the name does not tell."""
    return _first_match(_DRUMS, name)


def percussion_of(name: str) -> str:
    """The family; empty if the name does not tell."""
    return _first_match(_PERCUSSION, name)


def kind_of(label: str, name: str) -> str:
    """Empty if the name does not tell, or the drum is between two kinds."""
    return _first_match(_KINDS.get(label, {}), name)
