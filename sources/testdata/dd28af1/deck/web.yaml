password: from-values
