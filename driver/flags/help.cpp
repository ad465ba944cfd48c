#include "driver/flags/help.h"

#include "support/text.h"

namespace nncc {
namespace {

using Strings = std::vector<std::string>;

/// A long flag as users write it.
std::string with_dashes(const std::string& name) {
  return (name == "mcpu" || name == "mtriple" || name == "mattr" ? "-" : "--") + name;
}

/// Leaves out CLI11's marks of what a flag needs or excludes, and that it may be repeated.
class HelpFormat : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    if (option->get_lnames().empty() || !option->get_snames().empty())
      return Formatter::make_option_name(option, is_positional);
    return with_dashes(option->get_lnames()[0]);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    const std::string usage = Formatter::make_usage(app, name);
    return "Usage: " + usage.substr(usage.find(name), usage.find_last_not_of('\n')) + '\n';
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
};

/// Those that --help lists.
std::vector<const CLI::App*> commands_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

Strings commands_with(const std::string& flag, const CLI::App& app) {
  Strings names;
  for (const CLI::App* command : commands_of(app)) {
    if (command->get_option_no_throw(flag) != nullptr) names.push_back(command->get_name());
  }
  return names;
}

/// "nncc log show".
std::string invocation_of(const CLI::App& app) {
  const CLI::App* const parent = app.get_parent();
  return parent == nullptr ? app.get_name() : invocation_of(*parent) + " " + app.get_name();
}

std::string hint_for(const CLI::App& app, const std::string& guess = {}) {
  return fmt::format("{}{}{} --help", guess, guess.empty() ? "" : ", or ", invocation_of(app));
}

/// Words as short as these are all near each other, so they must also start or end alike.
Strings likely_meant(const std::string& word, Strings known) {
  std::erase_if(known, [&](const std::string& name) {
    return word.size() < 3 || (name[0] != word[0] && !name.ends_with(word));
  });
  return nearest_words(word, known);
}

UsageError explain_flag(const std::string& flag, const CLI::App& app, const CLI::App& root) {
  const std::string message = fmt::format("{} has no flag {}", invocation_of(app), in_quotes(flag));
  const std::string name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  if (const Strings others = commands_with(flag, root); !others.empty())
    return UsageError(fmt::format("{}; it is for {}", message, list_names(others)), hint_for(app));
  Strings known;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().empty() && !option->get_lnames().empty())
      known.push_back(option->get_lnames()[0]);
  }
  // C compilers have -march where nncc has -mcpu.
  const Strings meant = likely_meant(name == "march" ? "mcpu" : name, known);
  return UsageError(message, hint_for(app, meant.empty() ? "" : with_dashes(meant[0])));
}

/// `word` is empty if none was given.
UsageError explain_command(const std::string& word, const CLI::App& app) {
  Strings names;
  for (const CLI::App* command : commands_of(app)) names.push_back(command->get_name());
  const Strings meant = likely_meant(word, names);
  return UsageError(fmt::format("{}; the commands are {}",
                                word.empty() ? "no command" : in_quotes(word) + " is not a command",
                                list_names(names)),
                    hint_for(app, meant.empty() ? "" : invocation_of(app) + " " + meant[0]));
}

}  // namespace

void set_help_format(CLI::App& app) {
  app.formatter(std::make_shared<HelpFormat>());
  app.get_formatter()->column_width(34);
  // Examples must stay as they are, to be pasted.
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->long_option_alignment_ratio(2.0F / 32);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
}

Strings in_cli11_spelling(Strings arguments, const CLI::App& app) {
  if (!arguments.empty() && arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  for (std::string& argument : arguments) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag.starts_with('-') && !commands_with("-" + flag, app).empty()) {
      // "-optimize=size" would be -o with a strange folder.
      const std::string proper = with_dashes(flag.substr(1));
      if (flag != proper) throw UsageError(flag + " needs two dashes", proper);
      argument.insert(0, "-");
    }
    // CLI11 would take the next argument for the missing value.
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
      throw UsageError(printable(flag) + " has no value");
  }
  return arguments;
}

UsageError explain(const CLI::ParseError& error, const CLI::App& app) {
  const CLI::App* command = &app;
  while (command->remaining().empty() && !command->get_subcommands().empty())
    command = command->get_subcommands()[0];
  Strings unknown = command->remaining();
  std::erase(unknown, "--");
  const std::string word = unknown.empty() ? "" : unknown[0];
  if (word.starts_with('-')) return explain_flag(word.substr(0, word.find('=')), *command, app);
  if (!commands_of(*command).empty()) return explain_command(word, *command);
  if (word.empty() || command->get_option_no_throw("MODEL") == nullptr)
    return UsageError(printable(error.what()), hint_for(*command));
  const bool takes_data = command->get_option_no_throw("--feed") != nullptr;
  return UsageError(
      fmt::format("only tune takes several models, and {} would be a second", in_quotes(word)),
      hint_for(*command, takes_data ? "--feed " + shell_word(word) : ""));
}

}  // namespace nncc
