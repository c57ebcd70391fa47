// Native plans, for the operators whose sizes most often change from call to call, as a growing
// cache's do. They cost the same for every size, and need no recording.
#pragma once

#include "dispatch/op.h"

namespace rl {

// A declaration names its plan. One that returns null leaves the call to the body.
Plan find_plan(std::string_view name);

// 0 for contiguous, or the number of dims of the channels-last format that the strides follow.
int suggested_format(const Tensor* tensor);

// With a dim of size 1 at `place`, unless that is negative.
Layout with_new_dim(Geometry geometry, int place);

Ref<> plan_cat(const Call& call);
Ref<> plan_stack(const Call& call);
Ref<> plan_view(const Call& call);
Ref<> plan_reshape(const Call& call);
Ref<> plan_expand(const Call& call);
Ref<> plan_transpose(const Call& call);
Ref<> plan_permute(const Call& call);
Ref<> plan_unsqueeze(const Call& call);

}  // namespace rl
