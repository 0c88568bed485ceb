"""Keeps each text of the workbook in both of its languages."""

from typing import Literal, NamedTuple

Language = Literal["zh", "en"]


class Phrase(NamedTuple):
    en: str
    zh: str

    def to(self, language: Language) -> str:
        return self.zh if language == "zh" else self.en

    def fill(self, **values: object) -> "Phrase":
        """Fills the placeholders. A value that is a phrase gives each language its own words."""

        def filled(language: Language) -> str:
            own = {name: one.to(language) if isinstance(one, Phrase) else one for name, one in values.items()}
            return self.to(language).format(**own)

        return Phrase(filled("en"), filled("zh"))
