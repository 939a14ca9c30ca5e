mode: stack
