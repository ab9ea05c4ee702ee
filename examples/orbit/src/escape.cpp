#include "physics.h"

double escape_speed(const Body& body) { return std::sqrt(2.0) * circular_speed(body, body.radius); }
