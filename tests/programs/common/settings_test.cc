// Which source of a setting wins, and what an error says of it.

#include "src/program/settings.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "src/program/program.h"

namespace darpc::program {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Settings : public testing::Test {
 protected:
  Settings() {
    CLI::App& app = program_.app();
    app.add_option("--tree-name", name_)->required();
    app.add_option("--birds", birds_);
    app.add_flag("--evergreen", evergreen_);
    AddCoresOption(app, cores_);
    CLI::App& plant = *app.add_subcommand("plant");
    AddSizeOption(plant, "--girth", girth_, "")->check(CLI::Range(1, 1 << 20));
    CLI::Option* const seed = plant.add_option("--seed", seed_);
    plant.add_option("--cutting", cutting_)->excludes(seed);
    AddDurationOption(*app.add_subcommand("water"), "--soak", soak_, "");
    EnableSettingsInCommands(app);
  }

  ~Settings() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
    std::filesystem::remove(path_);
  }

  void Export(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
    variables_.push_back(name);
  }

  // The error, or "".
  std::string Parse(const std::string& arguments, const std::string& file) {
    std::ofstream(path_) << file;
    try {
      program_.app().parse(arguments + " --config " + path_);
      return "";
    } catch (const CLI::ParseError& error) {
      return error.what();
    }
  }

  const std::string path_ = testing::TempDir() + "darpc-settings-" + std::to_string(getpid());
  std::vector<std::string> variables_;
  Program program_{"garden", "", ""};
  std::string name_, seed_, cutting_;
  std::vector<std::string> birds_;
  std::vector<int> cores_;
  bool evergreen_ = false;
  int girth_ = 1;
  absl::Duration soak_;
};

TEST_F(Settings, FlagBeatsVariableBeatsFile) {
  Export("DARPC_TREE_NAME", "variable");
  Export("DARPC_GIRTH", "2k");
  Export("DARPC_SEED", "");
  ASSERT_EQ(Parse("--tree-name flag plant", "tree-name = file\ngirth = 3k\nseed = file"), "");
  EXPECT_EQ(name_, "flag");
  EXPECT_EQ(girth_, 2048);
  EXPECT_EQ(seed_, "file");
}

TEST_F(Settings, FileMeetsARequirementAndFillsLists) {
  ASSERT_EQ(Parse("", "Tree_Name = old oak\ncores = [0, 2-3]\nbirds = a,b\nbirds = c\nevergreen"),
            "");
  EXPECT_EQ(name_, "old oak");
  EXPECT_THAT(cores_, ElementsAre(0, 2, 3));
  EXPECT_THAT(birds_, ElementsAre("a,b", "c"));
  EXPECT_TRUE(evergreen_);
}

TEST_F(Settings, VariableSwitchesOffWhatTheFileSwitchesOn) {
  Export("DARPC_EVERGREEN", "Off");
  ASSERT_EQ(Parse("", "tree-name = a\nevergreen = yes"), "");
  EXPECT_FALSE(evergreen_);
}

TEST_F(Settings, SectionBeatsTheTopAndOtherCommandsAreLeftAlone) {
  ASSERT_EQ(Parse("plant",
                  "girth = 5\nsoak = 1s\n[plant]\ngirth = 6\ntree-name = a\n"
                  "[water]\ntree-name = b"),
            "");
  EXPECT_EQ(girth_, 6);
  EXPECT_EQ(name_, "a");
  EXPECT_EQ(soak_, absl::ZeroDuration());
}

TEST_F(Settings, StrongerSourceDisplacesAnOptionThatItExcludes) {
  ASSERT_EQ(Parse("plant --cutting a", "tree-name = a\nseed = b"), "");
  EXPECT_EQ(seed_, "");
  EXPECT_THAT(Parse("plant", "seed = a\ncutting = b"),
              EndsWith("line 2: --cutting excludes --seed"));
}

TEST_F(Settings, UnknownNameGetsItsLineAndTheNearest) {
  EXPECT_EQ(Parse("water", "\ngrith = 1"),
            '"' + path_ + R"(" line 2: unknown setting "grith" (did you mean girth?))");
  EXPECT_THAT(Parse("", "[plnat]\ngirth = 1"),
              HasSubstr("section \"plnat\" (did you mean plant?)"));
  EXPECT_THAT(Parse("", "[water]\ngirth = 1"), HasSubstr("(known: birds, cores, evergreen, soak,"));
  EXPECT_THAT(Parse("", "version = 1"), HasSubstr("unknown setting"));
}

TEST_F(Settings, KeyFileGivenAsConfigKeepsItsSecret) {
  for (const std::string secret :
       {"q3VzLk8w+Jx1mN0pR7sT/uY2aB4cD6eF9gH5iKoPlZE=", "q3VzLk8wJx1mN0pR7sTuYw==", "hunter2",
        "9f86d081884c7d659a2feaa0c55ad015", "correct-horse-battery-staple",
        "open sesame and all that", "x7$Lp!0q#Zr=k", "x7$Lp!0q#Zr='k"}) {
    const std::string error = Parse("", secret + "\n");
    EXPECT_THAT(error, HasSubstr("line 1: ")) << secret;
    EXPECT_THAT(error, HasSubstr("...\"")) << secret;
    EXPECT_THAT(error, testing::Not(HasSubstr(secret.substr(2, 4))));
  }
}

TEST_F(Settings, OrdinaryUnknownSettingIsNamedInFull) {
  for (const std::string name : {"frobnicate", "max_idle_connections_per_ipv6_host", "größe"}) {
    EXPECT_THAT(Parse("", name + " = 1"), HasSubstr('"' + name + "\" (known: "));
  }
  EXPECT_THAT(Parse("", "enable-fast-path"), HasSubstr("\"enable-fast-path\" (known: "));
}

TEST_F(Settings, VariableWithTheLettersOfASettingIsAnError) {
  Export("DARPC_TREENAME", "");
  Export("DARPC_SEEDS", "another program's");
  EXPECT_EQ(Parse("", "tree-name = a"), "");
  Export("DARPC_TREENAME", "oak");
  EXPECT_EQ(Parse("", "tree-name = a"),
            "unknown variable DARPC_TREENAME (did you mean DARPC_TREE_NAME?)");
}

TEST_F(Settings, BadValueNamesItsSource) {
  EXPECT_THAT(Parse("plant", "girth = 2m"), HasSubstr("line 1: --girth: Value 2097152 not in"));
  EXPECT_THAT(Parse("plant", "girth = 4g"), HasSubstr("more than 2147483647 bytes"));
  EXPECT_THAT(Parse("plant", "girth ="), HasSubstr("line 1: girth has no value"));
  EXPECT_THAT(Parse("", "evergreen = maybe"), HasSubstr("line 1: evergreen: \"maybe\" is neither"));
  EXPECT_THAT(Parse("", "cores = 0\ncores = 1"), HasSubstr("line 2: cores is already set by"));
  Export("DARPC_SOAK", "long");
  EXPECT_THAT(Parse("water", ""), HasSubstr("DARPC_SOAK: --soak: \"long\" is not a duration"));
}

}  // namespace
}  // namespace darpc::program
