mode: stack_consonant
