// How a fused program is cut into tiles, and the instructions that compute one.
#pragma once

#include "cpu/fused.h"

namespace rl {

// A tile is some rows, along `row_axis`, by some columns, along axis 0.
struct Schedule {
  explicit Schedule(const FusedProgram& program);

  // Where a node's value is, during a tile.
  struct Slot {
    enum Form : uint8_t { One, PerRow, Full } form;
    bool is_hoisted;      // the same for every tile down the rows
    int memory = -1;      // the load or store whose own memory it lies in
    int64_t offset = -1;  // or its place in a thread's space
  };
  // A node; or with links, a chain that ends at that node.
  struct Instruction {
    int node, first_link = 0, links = 0;
  };

  int row_axis;
  int64_t rows, columns;  // of a tile
  bool cuts_rows;         // so that a full node's width is the tile's
  int64_t space = 0;      // in bytes
  std::vector<FusedNode> nodes;
  std::vector<Slot> slots;
  std::vector<Link> links;
  std::vector<Instruction> hoisted, body;

 private:
  void choose_tiles(const FusedProgram& program);
  void take_needed(const FusedProgram& program);
  int add(const FusedNode& node);
  void fold_products();
  void place_in_memory();
  void write_instructions(bool is_hoisted, std::vector<bool>& is_kept);
  void share_space(const std::vector<bool>& is_kept);
  bool is_dense(const FusedNode& access, Slot::Form form) const;

  PerAxis sizes_;
};

}  // namespace rl
