"""Lines and curves: least squares, gradient descent, polynomials and their degree."""
