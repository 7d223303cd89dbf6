"""Making text safe to show in a terminal, which it could otherwise steer."""

_CONTROLS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}  # ESC shows as ␛.
_CONTROLS |= dict.fromkeys([*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)


def printable(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_CONTROLS)
