mode: consonant
