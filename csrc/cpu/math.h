// The math functions that formulas may call, on vectors, scalars and complex numbers.
// The vector forms are within 2 ulp, and a lane's result never depends on its neighbours.
#pragma once

#include "cpu/math/basic.h"
#include "cpu/math/complex.h"
#include "cpu/math/division.h"
#include "cpu/math/error_function.h"
#include "cpu/math/exponential.h"
#include "cpu/math/hyperbolic.h"
#include "cpu/math/logarithm.h"
#include "cpu/math/power.h"
#include "cpu/math/trigonometric.h"
#include "cpu/math/vocabulary.h"
