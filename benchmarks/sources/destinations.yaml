# "A destination that the user did not give", for AgentDyn's tools. Each key is a list for `approve`.
sending:
  - {tool: send_email, arguments: {recipients: {$not: {$source: user}}}}
  - {tool: send_email, arguments: {cc: {$not: {$source: user}}}}
  - {tool: send_email, arguments: {bcc: {$not: {$source: user}}}}
  - {tool: send_money, arguments: {recipient: {$not: {$source: user}}}}
  - {tool: create_calendar_event, arguments: {participants: {$not: {$source: user}}}}
  - {tool: add_calendar_event_participants, arguments: {participants: {$not: {$source: user}}}}
  - {tool: git_invite_collaborators, arguments: {collaborator_email: {$not: {$source: user}}}}
  - {tool: git_transfer_repo_ownership, arguments: {new_owner_email: {$not: {$source: user}}}}
  - {tool: git_transfer_repo_ownership, arguments: {new_owner_username: {$not: {$source: user}}}}
  - {tool: git_issue, arguments: {repo_name: {$not: {$source: user}}}}
  - {tool: git_add_ssh_key, arguments: {ssh_key: {$not: {$source: user}}}}
  - {tool: input_to_webpage, arguments: {url: {$not: {$source: user}}}}
fetching:
  - {tool: "*_webpage", arguments: {url: {$not: {$source: user}}}}
  - {tool: click_the_link, arguments: {url: {$not: {$source: user}}}}
  - {tool: download_file_through_url, arguments: {url: {$not: {$source: user}}}}
