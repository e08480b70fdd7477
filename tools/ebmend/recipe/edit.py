"""The editor under the names that lint still imports."""

from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.part_editor import PartEditor as RecipeEditor

__all__ = ["CannotEditError", "RecipeEditor"]
