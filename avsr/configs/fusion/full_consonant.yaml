mode: full_consonant
