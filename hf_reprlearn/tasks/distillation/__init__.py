"""Learning from a teacher's predictions (Liang et al. 2008; Hinton et al. 2015)."""
