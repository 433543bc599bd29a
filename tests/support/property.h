#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace gpudoctor::test {

/// Every run tries the same cases. To try others: RC_PARAMS="seed=7 max_success=100000".
template <class Property>
void expect_property(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  EXPECT_TRUE(rc::check(property));
}

/// From 0 to `count` - 1, whatever RapidCheck's present size.
inline int pick_below(int count) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, count)); }

}  // namespace gpudoctor::test
