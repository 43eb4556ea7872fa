"""What densities need: functions of x, the search for a quadrature rule, and integrals."""
