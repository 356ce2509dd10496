"""Bibliography formats and metadata look-ups. A reference is a paper's front matter: strings and string lists."""
