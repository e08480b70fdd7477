"""Greetings, in four languages."""

LANGUAGES = {
    "de": "Hallo",
    "en": "Hello",
    "fr": "Bonjour",
    "nl": "Hoi",
}


def greet(name, language="en", mark="!"):
    word = LANGUAGES[language]
    first = name.split()[0]
    return f"{word}, {first}{mark}"
