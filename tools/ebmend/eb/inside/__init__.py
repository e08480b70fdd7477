"""Hook files that `eb` loads. They run on the site's Python, 3.6 or newer, and import nothing from ebmend."""
