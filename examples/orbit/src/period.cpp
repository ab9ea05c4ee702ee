#include "physics.h"

double orbital_period(const Body& body, double distance) {
    const double circumference = 2 * std::acos(-1.0) * distance;
    return circumference / circular_speed(body, distance);
}
