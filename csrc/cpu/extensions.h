// Instructions for dot products, which only some processors of an instruction set have.
#pragma once

namespace rl {

// Four products of bytes added to each lane: VNNI in vectors of `vector_bytes`, or NEON's sdot.
bool has_byte_dots(int vector_bytes);
// Two products of bfloat16 added to each lane of floats.
bool has_bfloat16_dots(int vector_bytes);

}  // namespace rl
