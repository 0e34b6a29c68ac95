// Tests a loaded model whose file is then modified, replaced or deleted.
#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "memfit/api/graph_file.h"
#include "memfit/api/internal/weights/file_tables.h"
#include "memfit/base/file.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRows = 8192, kColumns = 256;

// Row r of the table is all `value` + r.
ValueId AddTable(TestGraph& g, int64_t rows, double value) {
  Numbers elements;
  for (int64_t row = 0; row < rows; ++row) elements.insert(elements.end(), kColumns, value + row);
  return g.Constant({rows, kColumns}, elements);
}

Tensor Indices(const Numbers& numbers, DType dtype = DType::kInt64) {
  return TensorOf({dtype, {std::ssize(numbers)}}, numbers);
}

// y = table[indices] @ w, for any number of indices of either width.
GraphPtr Lookup(double value) {
  TestGraph g;
  const ValueId indices = g.Input({1}, DType::kInt64);
  g.graph().values[indices].declared.reset();
  g.Output(g("MatMul",
             {g("Gather", {AddTable(g, kRows, value), indices}), AddTable(g, kColumns, -value)}));
  return g.Share();
}

class ChangedFileTest : public testing::Test {
 protected:
  std::unique_ptr<Model> SaveAndLoad() const {
    CHECK_OK(WriteGraph(*Lookup(1), path));
    CHECK_OK(WriteGraph(*Lookup(3), newer));
    return Must(Model::Load(path, {.threads = 1}));
  }

  void ExpectOldResult(const Model& model, const Tensor& indices) const {
    ExpectSameBits(Must(model.Run({indices})), Must(in_memory->Run({indices})));
  }

  void ExpectOldResultOrError(const Model& model, const Tensor& indices) const {
    if (const auto outputs = model.Run({indices}); outputs.ok()) {
      ExpectSameBits(*outputs, Must(in_memory->Run({indices})));
    } else {
      EXPECT_THAT(outputs, FailsWith(path + ": the file has been modified"));
    }
  }

  void CopyOver() const { std::ofstream(path) << std::ifstream(newer).rdbuf(); }

  const std::string path = testing::TempDir() + "/loaded.binpb",
                    newer = testing::TempDir() + "/newer.binpb";
  const std::unique_ptr<Model> in_memory = Must(Model::Create({Lookup(1)}, {.threads = 1}));
  const Tensor few = Indices({4000, 4001, -1, 0}), many = Indices(Numbers(kRows / 3, 7));
};

TEST_F(ChangedFileTest, ATableStaysInItsFileOnlyIfFewRowsAreGathered) {
  const auto model = SaveAndLoad();
  for (const Tensor& indices : {few, Indices({-3, 5}, DType::kInt32), many}) {
    const Outcome outcome = RunRepeatedly(*model, {indices});
    ASSERT_TRUE(outcome.plan);
    EXPECT_EQ(FindFileTables(*outcome.plan).size(), indices.type() == many.type() ? 0 : 1);
    ExpectSameBits(outcome.outputs, Must(in_memory->Run({indices})));
    EXPECT_EQ(model->weight_bytes(), in_memory->weight_bytes());
    EXPECT_THAT(model->Run({Indices({kRows})}), FailsWith("out of range"));
  }
}

TEST_F(ChangedFileTest, RowsThatARunCannotAffordToReadAgainAreKept) {
  TestGraph g;
  g.Output(g("Gather", {AddTable(g, kRows, 1), g.Input({2}, DType::kInt64)}));
  ASSERT_OK(WriteGraph(g.graph(), path));
  const auto model = Must(Model::Load(path, {.threads = 1}));
  const auto first_elements = [&](const Numbers& rows) {
    const Numbers all = NumbersOf(Must(model->Run({Indices(rows)}))[0]);
    return Numbers{all.front(), all.back()};
  };
  EXPECT_EQ(first_elements({5, -1}), (Numbers{6, kRows}));
  fs::resize_file(path, 0);
  EXPECT_EQ(first_elements({kRows - 1, 5}), (Numbers{kRows, 6}));
  for (int i = 0; i < 2; ++i) EXPECT_THAT(model->Run({Indices({5, 6})}), FailsWith(path));
}

TEST_F(ChangedFileTest, ASavedPlanDoesNotReplaceAnotherKindOfFile) {
  const std::string weights(100, '\0');
  std::ofstream(newer) << weights;
  const auto plan = Must(in_memory->PlanFor({{few.type()}}));
  EXPECT_THAT(WritePlan(*plan, newer), FailsWith("would replace a binary file"));
  EXPECT_EQ(Must(ReadFile(newer)), weights);
  fs::remove(newer);
}

TEST_F(ChangedFileTest, MoreModelsThanFileDescriptors) {
  TestGraph g;
  g.Output(g("Add", {g.Input({kColumns}), AddTable(g, 100, 1)}));
  ASSERT_OK(WriteGraph(g.graph(), path));
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit low = {40, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  std::vector<absl::StatusOr<std::unique_ptr<Model>>> models(50);
  for (auto& model : models) model = Model::Load(path, {.threads = 1});
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  for (const auto& model : models) EXPECT_OK(model.status());
}

TEST_F(ChangedFileTest, ARewriteGivesTheOldResultsOrAnError) {
  const std::function<void()> rewrites[] = {
      [&] { CopyOver(); },
      [&] { fs::resize_file(path, 0); },
      [&] {  // As `cp -p` of a file with the same size and mtime.
        const fs::file_time_type mtime = fs::last_write_time(path);
        CopyOver();
        fs::last_write_time(path, mtime);
      },
  };
  for (const auto& rewrite : rewrites) {
    for (const bool has_run : {false, true}) {
      const auto model = SaveAndLoad();
      if (has_run) ExpectOldResult(*model, few);
      rewrite();
      for (const Tensor& indices : {few, many}) ExpectOldResultOrError(*model, indices);
      EXPECT_THAT(WriteGraph(model->graph(), newer), FailsWith(path));
    }
  }
}

TEST_F(ChangedFileTest, AnEditOfOneUnreadRowIsSeenThoughTheMtimeIsRestored) {
  const auto model = SaveAndLoad();
  ExpectOldResult(*model, Indices({0}));
  const fs::file_time_type mtime = fs::last_write_time(path);
  const float row = 4001;
  const size_t at =
      std::string(Must(ReadFile(path))).find({reinterpret_cast<const char*>(&row), 4});
  std::fstream(path, std::ios::in | std::ios::out).seekp(at).write("edit", 4);
  fs::last_write_time(path, mtime);
  EXPECT_THAT(model->Run({Indices({4000})}), FailsWith(path));
}

TEST_F(ChangedFileTest, TheModelWorksAfterARenameADeletionOrAChmod) {
  const std::function<void()> changes[] = {
      [&] { fs::rename(newer, path); },
      [&] { fs::rename(path, newer); },
      [&] { fs::remove(path); },
      [&] { fs::permissions(path, fs::perms::owner_exec, fs::perm_options::add); },
  };
  for (const auto& change : changes) {
    for (const bool has_run : {false, true}) {
      const auto model = SaveAndLoad();
      if (has_run) ExpectOldResult(*model, few);
      change();
      for (const Tensor& indices : {few, many}) ExpectOldResult(*model, indices);
    }
  }
}

TEST_F(ChangedFileTest, ARewriteDuringALoadOrARunGivesNoMixture) {
  const auto newer_result = Must(Must(Model::Create({Lookup(3)}, {.threads = 1}))->Run({few}));
  const auto model = SaveAndLoad();
  ExpectOldResult(*model, few);
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (int i = 0; i < 10; ++i) CopyOver();
    done = true;
  });
  const Numbers old_numbers = NumbersOf(Must(in_memory->Run({few}))[0]);
  do {
    ExpectOldResultOrError(*model, few);
    const auto loaded = Model::Load(path, {.threads = 1});
    const auto outputs = loaded.ok() ? (*loaded)->Run({few}) : loaded.status();
    if (outputs.ok()) {
      EXPECT_THAT(NumbersOf((*outputs)[0]),
                  testing::AnyOf(old_numbers, NumbersOf(newer_result[0])));
    } else {
      EXPECT_THAT(outputs, FailsWith(path));
    }
  } while (!done);
}

}  // namespace
}  // namespace memfit
