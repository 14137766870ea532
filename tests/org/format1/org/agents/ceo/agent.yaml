role: Chief executive
